pd_sources += files('ledger.c')
