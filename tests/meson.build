check = dependency('check')

subdir('sim')
subdir('unit')
