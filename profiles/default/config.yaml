# Snakemake reads this by itself, and looks for it only here. These settings are the design's.
rerun-triggers: [mtime]   # The key in an output's name decides, and every input is ancient().
ignore-incomplete: true   # Outputs are renamed into place, so one that exists is whole.
keep-incomplete: true     # For the same reason, a failed group keeps its finished outputs.
nolock: true              # We hold a lock that a killed run cannot leave behind.
keep-going: true          # One failed job stops only those that need it.
scheduler: greedy

# Lets --config be repeated and take dotted keys, as it can for pointshift.
__use_yte__: true
__definitions__:
  - from pointshift.pipeline.command_line import merge_config
  - merge_config()
