"""Many agents over time: the engine, its clocks and its stores."""
