"""Rewrites an `sh` script so that the values in it stay text.

A value travels in an environment variable, and the script only gets a reference to it, quoted to suit its place.
"""

import re
from collections.abc import Callable

from runtime.errors import WshError

Resolve = Callable[[str], tuple[str, int] | None]
"""Given text that may begin with a reference: its value and its length, or None to leave it to the shell."""

REFERENCE = re.compile(r"\$\$\w+|\$[A-Za-z_]\w*(?:[.@]\w+)?")
MAX_DEPTH = 40

_HERE_DOCUMENT = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()])+)""")
_CASE = re.compile(r"(case|esac)(?![^\s;)])")
_READS_CODE = re.compile(r"(?:^|\s)(?:eval|trap|let)\s+$|(?:^|[\s/])(?:ba|da|k|z)?sh\s+(?:-\w+\s+)*-\w*c\s+$")
_AS_CODE = "in text that a shell reads as code; pass it as an argument, as in sh -c 'echo \"$1\"' sh VALUE"
_AS_ARITHMETIC = "in arithmetic, which would evaluate it; compute it in an assignment task"


class UnsafePlaceError(WshError):
    """A value stands where it cannot be kept as text."""


def with_references(text: str, resolve: Resolve) -> tuple[str, dict[str, str]]:
    """The script, and the variables that it refers to. Raises UnsafePlaceError, and whatever `resolve` raises."""
    variables: dict[str, str] = {}
    return _Rewriter(text, resolve, variables).commands(), variables


class _Rewriter:
    """Follows the quoting of a script. Each method reads one construct and gives it back rewritten."""

    def __init__(self, text: str, resolve: Resolve, variables: dict[str, str], depth: int = 0) -> None:
        self.text, self.resolve, self.variables, self.depth = text, resolve, variables, depth
        self.at = 0
        self.refusal = ""
        """Why no value may stand here."""

    def commands(self, closer: str = "") -> str:
        out: list[str] = []
        documents: list[re.Match[str]] = []
        outer, start, cases, new_word = self.refusal, self.at, 0, True
        while char := self._peek():
            if char == closer and not cases:
                break
            if new_word and not char.isspace():
                before = self.text[max(start, self.at - 80) : self.at]
                if _READS_CODE.search(before):
                    self.refusal = _AS_CODE
                elif before.split()[:1] not in (["eval"], ["let"]) and self.at - start <= 80:
                    self.refusal = outer
                if before.strip() in ("", "do", "then", "else", "{") and (
                    keyword := _CASE.match(self.text, self.at)
                ):
                    cases = max(0, cases + (1 if keyword[1] == "case" else -1))
            if char == "#" and new_word:
                out.append(self._until("\n"))
            elif char == "(":
                out.append(self._arithmetic(2) if self._sees("((") else self._enclosed(1, self.commands, ")"))
            elif self._sees("<<<"):
                out.append(self._take(3))
            elif document := _HERE_DOCUMENT.match(self.text, self.at):
                documents.append(document)
                out.append(self._take(len(document[0])))
            elif char == "\n":
                out += [self._take(1), *map(self._document, documents)]
                documents.clear()
            else:
                out.append(self._word_part())
            new_word = char in " \t\n;&|()"
            if char in "\n;&|)":
                start, self.refusal = self.at, outer
        self.refusal = outer
        return "".join(out)

    def _word_part(self) -> str:
        if self._sees("'"):
            return self._enclosed(1, self._single_quoted, "'")
        if self._sees('"'):
            return self._enclosed(1, self._expanded, '"')
        return self._expansion('"${%s}"')

    def _single_quoted(self, closer: str, form: str = "'\"${%s}\"'") -> str:
        return self._each(closer, lambda: self._value(form) or self._take(1))

    def _expanded(self, closer: str) -> str:
        return self._each(closer, lambda: self._expansion("${%s}"))

    def _expansion(self, form: str) -> str:
        if self._sees("\\"):
            return self._take(2)
        if self._sees("$(("):
            return self._arithmetic(3)
        if self._sees("$["):
            return self._refusing(_AS_ARITHMETIC, lambda: self._enclosed(2, self._expanded, "]"))
        if self._sees("$("):
            return self._enclosed(2, self.commands, ")")
        if self._sees("${"):
            why = "inside ${…}; assign it to a shell variable first"
            return self._refusing(why, lambda: self._enclosed(2, self._expanded, "}"))
        if self._sees("`"):
            return self._enclosed(1, self._backticks, "`")
        return self._value(form) or self._take(2 if self._sees("$$") else 1)

    def _arithmetic(self, opener: int) -> str:
        def inside(closer: str) -> str:
            return self._each(
                closer, lambda: self._enclosed(1, inside, ")") if self._sees("(") else self._expansion("%s")
            )

        return self._refusing(_AS_ARITHMETIC, lambda: self._enclosed(opener - 1, inside, ")"))

    def _backticks(self, closer: str) -> str:
        inner = self._part(self._each(closer, lambda: self._take(2 if self._sees("\\") else 1)))
        if re.search(r'\\[\\`"$]', inner.text):
            inner.refusal = "in backticks that hold escapes; write $(…) in their place"
        return inner.commands()

    def _document(self, opening: re.Match[str]) -> str:
        delimiter = re.sub(r"""['"\\]""", "", opening[2])
        indent = "\t*" if opening[1] else ""
        end = re.compile(f"^{indent}{re.escape(delimiter)}$\n?|\\Z", re.M).search(self.text, self.at)
        assert end
        body = self._part(self._take(end.start() - self.at))
        if delimiter == opening[2]:
            return body._expanded("") + self._take(len(end[0]))
        body.refusal = f"in a here-document that expands nothing; write <<{delimiter} without quotes"
        return body._single_quoted("") + self._take(len(end[0]))

    def _value(self, form: str) -> str:
        found = REFERENCE.match(self.text, self.at)
        if not (found and (resolved := self.resolve(found[0]))):
            return ""
        reference, name = self._take(resolved[1]), f"WSH_VALUE_{len(self.variables)}"
        if self.refusal:
            raise UnsafePlaceError(f"{reference} cannot stay text {self.refusal}")
        self.variables[name] = resolved[0]
        return form % name

    def _enclosed(self, opener: int, inside: Callable[[str], str], closer: str) -> str:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise UnsafePlaceError(f"it nests over {MAX_DEPTH} levels deep; move it to a script file")
        whole = self._take(opener) + inside(closer) + self._take(1)
        self.depth -= 1
        return whole

    def _refusing(self, why: str, read: Callable[[], str]) -> str:
        outer, self.refusal = self.refusal, why
        whole = read()
        self.refusal = outer
        return whole

    def _part(self, text: str) -> "_Rewriter":
        part = _Rewriter(text, self.resolve, self.variables, self.depth)
        part.refusal = self.refusal
        return part

    def _each(self, closer: str, read: Callable[[], str]) -> str:
        out = []
        while self._peek() not in ("", closer):
            out.append(read())
        return "".join(out)

    def _until(self, closer: str) -> str:
        return self._each(closer, lambda: self._take(1))

    def _peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def _sees(self, text: str) -> bool:
        return self.text.startswith(text, self.at)

    def _take(self, count: int) -> str:
        self.at += count
        return self.text[self.at - count : self.at]
