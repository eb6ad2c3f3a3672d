from .settings import InputSettings as InputSettings
