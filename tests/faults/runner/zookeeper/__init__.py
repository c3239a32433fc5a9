"""Lock contenders on three gateways, while gateways and masters are harmed."""
