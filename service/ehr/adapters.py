"""What both adapters need from the moment the service starts."""

from service.ehr.settings import HealthRecordSettings


class HealthRecords:
    """Raises `UserError` if a setting cannot be used."""

    def __init__(self) -> None:
        self.settings = HealthRecordSettings()
