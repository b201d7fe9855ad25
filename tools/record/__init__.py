"""Records what a real card does, and replays that on Softwarp. See docs/guides/recording.md."""
