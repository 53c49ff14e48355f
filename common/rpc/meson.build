common_sources += files('frame.c', 'message.c', 'message_json.c', 'peer.c', 'rpc.c', 'server.c')
