pd_sources += files('heat.c', 'history.c', 'labels.c', 'overview.c', 'site.c', 'watch.c')

# Each file of the page becomes a list of its bytes, which site.c includes.
foreach name : ['index.html', 'dashboard.css', 'dashboard.js', 'charts.js']
  pd_sources += custom_target(
    input: 'page' / name,
    output: name + '.inc',
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
    capture: true,
  )
endforeach
