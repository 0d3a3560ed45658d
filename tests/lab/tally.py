"""Counts the checks of a script."""


class Tally:
    def __init__(self) -> None:
        self.passed = self.failed = 0

    def check(self, name: str, holds: bool, seen: object = "") -> None:
        print(f"ok    {name}" if holds else f"FAIL  {name}\n{seen}", flush=True)
        self.passed += holds
        self.failed += not holds

    def finish(self) -> int:
        """Prints the totals, and returns the exit code."""
        print(f"{self.passed} passed, {self.failed} failed")
        return int(self.failed > 0)
