"""The training methods: base objectives and add-ons."""
