"""The examples of docs/schema-design.md, run as a golden script."""

import re
from pathlib import Path

from harness import golden

PAGE = Path(__file__).parents[2] / "docs" / "schema-design.md"
EXAMPLE = re.compile(r"```sql\n(.*?)```\n(?:```text\n(.*?)```\n)?", re.DOTALL)


def test_examples_do_what_the_page_says(cluster, tmp_path):
    examples = EXAMPLE.findall(PAGE.read_text())
    assert len(examples) == PAGE.read_text().count("```sql") > 0
    script = tmp_path / "schema_design.test"
    script.write_text("\n".join(sql + (f"{golden.DIVIDER}\n{output}" if output else "") for sql, output in examples))
    assert golden.differences(script, cluster.sql_ports) == []
