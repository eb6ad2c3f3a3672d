from .atlas_layers import atlas_layers as atlas_layers
