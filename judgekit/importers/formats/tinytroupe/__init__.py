"""Microsoft's TinyTroupe: a simulation's cache, or one agent saved with its memory."""
