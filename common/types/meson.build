common_sources += files(
  'charset.c', 'collation.c', 'decimal.c', 'json.c', 'json_text.c', 'like.c', 'number.c', 'ordered.c', 'temporal.c',
  'temporal_parse.c', 'time_zone.c', 'type.c', 'value.c', 'value_table.c', 'weights/weights.c',
)
