import os

from hypothesis import HealthCheck, settings

settings.register_profile("local", deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("seeded", settings.get_profile("local"), derandomize=True, database=None)
settings.load_profile("seeded" if os.environ.get("CI") else "local")
