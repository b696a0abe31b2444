"""Runs inside gdb, and selects the innermost frame that is at a `file:line` of the driver."""

import os

import gdb

MAX_DEPTH: int = 200


def select_frame(site: str) -> None:
    frame = gdb.newest_frame()
    for _ in range(MAX_DEPTH):
        if frame is None:
            return
        place = frame.find_sal()
        name = os.path.basename(place.symtab.filename) if place.symtab else ""
        if f"{name}:{place.line}" == os.path.basename(site):
            frame.select()
            gdb.execute("frame")
            return
        frame = frame.older()
