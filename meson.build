project(
  'shoal', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2', 'b_staticpic=false'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSHOAL_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wformat=2', '-Wno-format-nonliteral',
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  '-fno-omit-frame-pointer',
  language: 'c',
)
# Each program loads only the libraries that it calls.
add_project_link_arguments('-Wl,--as-needed', language: 'c')

root_include = include_directories('.')

# Static, so that common/io/leveldb_tuning.c and leveldb_compaction.c can take over some of its calls.
leveldb = declare_dependency(
  dependencies: [
    cc.find_library('leveldb', static: true), cc.find_library('snappy'), cc.find_library('stdc++'), dependency('libisal'),
  ],
  link_args: [
    '-Wl,--wrap=_ZN7leveldb6crc32c6ExtendEjPKcm', '-Wl,--wrap=_ZN7leveldb7Version11UpdateStatsERKNS0_8GetStatsE',
    '-Wl,--wrap=_ZN7leveldb7Version26PickLevelForMemTableOutputERKNS_5SliceES3_',
    '-Wl,--wrap=_ZN7leveldb10Compaction16ShouldStopBeforeERKNS_5SliceE',
    '-Wl,--wrap=_ZNK7leveldb12TableBuilder10NumEntriesEv', '-Wl,--wrap=_ZNK7leveldb12TableBuilder8FileSizeEv',
    '-Wl,--wrap=open', '-Wl,--wrap=pread', '-Wl,--wrap=write',
  ],
)

libraries = [
  # Later versions change who frees entries and configurations; earlier ones have no raft_step.
  # Static, since Debian 12 has that version only in its backports.
  dependency('raft', version: '==0.22.1', static: true),
  dependency('libuv'),
  dependency('libprotobuf-c'),
  dependency('glib-2.0', include_type: 'system'),
  dependency('libxxhash'),
  dependency('gmp'),
  dependency('yajl'),
  dependency('libpcre2-8'),
  dependency('openssl'),
  dependency('libsystemd'),
  dependency('zlib'),
  dependency('threads'),
  cc.find_library('microhttpd', has_headers: 'microhttpd.h'),
  leveldb,
  cc.find_library('boost_context', static: true),
  cc.find_library('m'),
]
allocator = get_option('b_sanitize') == 'none' ? [dependency('jemalloc')] : []

subdir('proto')
subdir('common')
subdir('pd')
subdir('kvnode')
subdir('sqlnode')
subdir('deploy')

executable('shoal', cli_sources, dependencies: [common] + allocator, install: true)
executable('shoal-pd', 'pd/main.c', dependencies: [pd] + allocator, install: true)
executable('shoal-kvnode', 'kvnode/main.c', dependencies: [kvnode] + allocator, install: true)
executable('shoal-sqlnode', 'sqlnode/main.c', dependencies: [sqlnode] + allocator, install: true)

if get_option('tests')
  subdir('tests')
endif
