common_sources += files('frame.c', 'message.c', 'peer.c', 'rpc.c', 'server.c')
