# What the signpost says.
text: This way
# How long visitors are given before each install and upgrade.
notice: 1s
image: registry.example/chandler/operator
