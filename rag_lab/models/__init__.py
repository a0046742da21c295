"""The only code that calls a model: providers, throttle and cost."""
