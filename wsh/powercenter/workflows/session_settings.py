"""A session's properties, from its configuration, itself and its instance."""

from collections.abc import Mapping

from runtime.errors import RowError
from runtime.expressions.datereading import date_reader
from wsh.powercenter.notes import Notes
from wsh.powercenter.workflows.mapping_set import Use
from wsh.powercenter.workflows.values import Yaml, letters, note_parameters, number, yes

_DATE_FORMAT = "MM/DD/YYYY HH24:MI:SS.US"
_TRACING = {"terse": "terse", "verboseinitialization": "verbose_init", "verbosedata": "verbose_data"}
_PUSHDOWN = {"tosource": "source", "totarget": "target", "full": "full"}
_NOT_HONOURED = {
    "Enable Test Load": "it is a test load, and here it loads every row; try it with `wsh run --rehearse`",
    "Pre 85 Timestamp Compatibility": "datetimes keep their fractions of a second; cut them with TRUNC(d, 'SS')",
    "Rollback Transactions on Errors": "a row error skips the row, not its transaction; set `max_errors: 0`"
    " to fail instead",
    "Reinitialize aggregate cache": "saved groups are not cleared at each run; remove `incremental` if they"
    " should be",
}
_CONTINUED = {
    "On Pre-Post SQL error": ("pre_sql", "post_sql"),
    "On Stored Procedure error": ("procedure",),
}


def session_keys(settings: Mapping[str, str], use: Use, notes: Notes) -> Yaml:
    keys: Yaml = {}
    if yes(settings.get("Enable high precision")):
        keys["high_precision"] = True
    keys |= _max_errors(settings, notes) | _pushdown(settings, use) | _error_log(settings, notes)
    if _has_table(use, "target"):  # Else the rows that a database refuses would be kept nowhere.
        keys["reject_files"] = "$PMBadFileDir"
    keys |= _date_format(settings, notes)
    if tracing := _TRACING.get(letters(settings.get("Override tracing"))):
        keys["tracing"] = tracing
    if letters(settings.get("Recovery Strategy")).startswith("restart"):
        keys["recovery"] = "restart"
    overrides = dict(use.overrides)
    if yes(settings.get("Incremental Aggregation")):
        _make_incremental(overrides, use, notes)
    _note_the_rest(settings, use, notes)
    return keys | ({"overrides": overrides} if overrides else {})


def _has_table(use: Use, kind: str) -> bool:
    return any(kind in step and "connection" in step and "file" not in step for step in use.steps)


def _max_errors(settings: Mapping[str, str], notes: Notes) -> Yaml:
    """PowerCenter stops at the Nth error, so it skips one fewer."""
    text = settings.get("Stop on errors", "").strip()
    if text.startswith("$"):
        notes.approximate(f"it stops on {text} errors, which is taken as no limit; set `max_errors`")
    limit = number(text)
    return {} if limit == 1 else {"max_errors": limit - 1 if limit else "unlimited"}


def _pushdown(settings: Mapping[str, str], use: Use) -> Yaml:
    side = _PUSHDOWN.get(letters(settings.get("Pushdown Optimization")))
    return {"pushdown": side} if side and _has_table(use, "target" if side == "target" else "source") else {}


def _error_log(settings: Mapping[str, str], notes: Notes) -> Yaml:
    kind = letters(settings.get("Error Log Type"))
    if "file" in kind:
        directory = settings.get("Error Log File Directory", "").strip().replace("\\", "/").rstrip("/")
        name = settings.get("Error Log File Name", "").strip() or "PMError.log"
        path = f"{directory if directory.startswith('$') else '$PMBadFileDir'}/{name}"
        note_parameters(path, notes)
        return {"error_log": {"file": path}}
    if "relational" not in kind:
        return {}
    connection = settings.get("Error Log DB Connection", "").rpartition(":")[2].strip()
    if not connection:
        notes.approximate("its error log has no connection; set `error_log`")
        return {}
    if connection.startswith("$"):
        notes.needs.add(("parameter", connection))
    else:
        notes.connections.setdefault(connection, "")
    prefix = settings.get("Error Log Table Name Prefix", "").strip()
    return {"error_log": {"connection": connection} | ({"prefix": prefix} if prefix else {})}


def _date_format(settings: Mapping[str, str], notes: Notes) -> Yaml:
    text = settings.get("DateTime Format String", "").strip()
    if text.upper() in ("", _DATE_FORMAT):
        return {}
    try:
        date_reader(text)
    except RowError as error:
        notes.approximate(f"its date format is left out ({error}); set `date_format`")
        return {}
    return {"date_format": text}


def _make_incremental(overrides: Yaml, use: Use, notes: Notes) -> None:
    for step in use.yaml.get("steps", ()):
        if name := step.get("aggregator"):
            unsorted = {"sorted": False} if step.get("sorted") else {}
            overrides[name] = overrides.get(name, {}) | unsorted | {"incremental": True}
            notes.approximate("incremental aggregation starts with no saved groups; load the history first")
    if any("aggregator" in step for mapplet in use.mapplets for step in mapplet.get("steps", ())):
        notes.approximate("a mapplet's aggregator is not incremental; set `incremental` under `overrides`")


def _note_the_rest(settings: Mapping[str, str], use: Use, notes: Notes) -> None:
    for name, reason in _NOT_HONOURED.items():
        if yes(settings.get(name)):
            notes.approximate(reason)
    for name, keys in _CONTINUED.items():
        if letters(settings.get(name)) == "continue" and use.has(*keys):
            notes.approximate(
                f"'{name}' is Continue, and here the session fails; handle the error in the SQL"
            )
    if custom := settings.get("Custom Properties", "").strip():
        names = ", ".join(each.partition("=")[0].strip() for each in custom.split(";") if each.strip())
        notes.approximate(f"its custom properties ({names}) are left out; check what they changed")
