from pathlib import Path

LOAD = Path(__file__).with_name("load.sql")


def psql(*scripts: Path) -> list[str]:
    """Runs them in one transaction."""
    files = [f"--file={each}" for each in scripts]
    return ["sh", "-c", 'exec psql -X -1 -v ON_ERROR_STOP=1 "$@" "$DWH_URL"', "sh", *files]


def command(_: Path) -> list[str]:
    return psql(LOAD)
