common_sources += files('addresses.c', 'pd_client.c')
