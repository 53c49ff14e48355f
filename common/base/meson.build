common_sources += files('arena.c', 'assert.c', 'buf.c', 'error.c', 'hashmap.c', 'keymap.c', 'mem.c', 'slice.c')
