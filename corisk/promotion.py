from corisk.api.registry import promote


class Promotion:
    def __init__(self, settings: object, name: str, version: int) -> None:
        self._name, self._version = name, version

    def carry_out(self, *, force: bool) -> None:
        promote(self._name, self._version, force=force)
