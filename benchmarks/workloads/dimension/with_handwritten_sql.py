from pathlib import Path


def command(_: Path) -> list[str]:
    script = Path(__file__).with_name("load.sql")
    return ["sh", "-c", 'exec psql -X -1 -v ON_ERROR_STOP=1 -f "$0" "$DWH_URL"', str(script)]
