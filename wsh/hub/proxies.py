"""Finds the caller's address behind the proxies that the operator trusts."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import cast

from aiohttp import hdrs
from multidict import MultiMapping

_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")
_LONGEST_ADDRESS = 64


class TrustedProxies:
    def __init__(self, networks: Iterable[str]) -> None:
        self._networks = [ip_network(each) for each in networks]
        self._hop = lru_cache(maxsize=4096)(self._read_hop)

    def caller(self, peer: str | None, headers: Mapping[str, str]) -> str | None:
        """Each proxy appends whom it heard from, so all to the left of the last stranger may be invented."""
        lines = cast(MultiMapping[str], headers).getall(hdrs.X_FORWARDED_FOR, ())
        caller = peer
        for text in (peer or "", *reversed(",".join(lines).split(","))):
            if len(text) > _LONGEST_ADDRESS or not (hop := self._hop(text)):
                break
            caller, trusted = hop
            if not trusted:
                break
        return caller

    def _read_hop(self, text: str) -> tuple[str, bool] | None:
        if match := _WITH_PORT.fullmatch(text := text.strip()):
            text = match[1] or match[2] or ""
        try:
            address = ip_address(text.partition("%")[0])
        except ValueError:
            return None
        address = getattr(address, "ipv4_mapped", None) or address
        return str(address), any(address in each for each in self._networks)
