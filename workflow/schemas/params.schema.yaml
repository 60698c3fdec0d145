$schema: https://json-schema.org/draft/2020-12/schema
description: >-
  The settings once a preset is laid over the top level. Defaults are filled in from here; those of
  `network` and `training` are the library's. Methods' options are checked against their declarations.
type: object
additionalProperties: false
required: [preset, datasets, experiments, run]
properties:
  version: {type: integer, default: 1}
  preset: {type: string, pattern: '^[\w][\w.-]*$'}
  about: {type: string, default: ""}
  source: {type: [string, "null"], default: null}
  split: {enum: [test, validation], default: test}
  seeds: {type: array, minItems: 1, uniqueItems: true, items: {type: integer}, default: [0]}
  severities: {$ref: "#/$defs/severities", default: [5]}
  run: {$ref: "#/$defs/names"}
  add: {$ref: "#/$defs/names", default: []}
  accept_terms: {$ref: "#/$defs/names", default: []}
  released_weights: {type: [string, "null"], default: null}
  device: {enum: [auto, cpu, cuda], default: auto}
  precision: {enum: [fp32, tf32, bf16], default: tf32}
  geometry: {enum: [auto, torch, pytorch3d], default: auto}
  cache: {type: [string, "null"], default: null}
  needs_gpu: {type: boolean, default: false}
  published: {type: boolean, default: false}
  clouds: {type: [integer, "null"], minimum: 1, default: null}
  subsets: {$ref: "#/$defs/subsets", default: {}}
  corruptions_per_job: {type: integer, minimum: 1, default: 16}
  snapshot_seconds: {type: number, minimum: 0, default: 180}
  network: {$ref: "#/$defs/network", default: {}}
  training: {$ref: "#/$defs/training", default: {}}
  options: {$ref: "#/$defs/options", default: {}}
  pins: {type: object, additionalProperties: {type: string}, default: {}}
  rerun: {type: object, additionalProperties: {type: integer}, default: {}}
  timing:
    type: object
    additionalProperties: false
    default: {}
    properties:
      seconds: {type: number, exclusiveMinimum: 0, default: 1}
      device: {type: [string, "null"], default: null}
  resources:
    type: object
    default: {}
    propertyNames:
      enum: [download, prepare, corrupt, train, evaluate, measure, illustrate, report]
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        threads: {$ref: "#/$defs/count"}
        mem_mb: {$ref: "#/$defs/count"}
        runtime: {$ref: "#/$defs/count"}
        gpu_percent: {type: integer, minimum: 1, maximum: 100}
  sources:
    type: object
    default: {}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [file]
      properties:
        file: {type: string, pattern: '^\w[\w.-]*$'}
        path: {type: [string, "null"], default: null}
        checksum: {$ref: "#/$defs/checksum", default: null}
        bytes: {type: [integer, "null"], default: null}
        about_gb: {type: number, default: 0}
        unpacked_gb: {type: number, default: 0}
        terms: {type: [string, "null"], default: null}
        mirrors:
          type: array
          default: []
          items:
            type: object
            additionalProperties: false
            required: [url]
            properties:
              url: {type: string, pattern: "^https?://"}
              checksum: {$ref: "#/$defs/checksum"}
              bytes: {type: [integer, "null"]}
  datasets:
    type: object
    minProperties: 1
    additionalProperties:
      type: object
      additionalProperties: false
      required: [source]
      properties:
        source: {type: string}
        title: {type: [string, "null"], default: null}
        corrupted: {type: [string, "null"], default: null}
        pairs_source: {type: [string, "null"], default: null}
        up: {enum: [x, "y", z, null], default: null}
        normalise: {type: [boolean, "null"], default: null}
        classes: {type: [array, "null"], items: {type: string}, default: null}
        files:
          type: [object, "null"]
          propertyNames: {enum: [train, test]}
          additionalProperties: {type: string}
          default: null
        per_class: {$ref: "#/$defs/by_split", default: null}
        sizes: {$ref: "#/$defs/by_split", default: null}
        validation: {type: number, minimum: 0, exclusiveMaximum: 1, default: 0.1}
        points: {$ref: "#/$defs/count", default: 1024}
        surface: {enum: [points, poisson], default: points}
        scan_frame: {enum: [upright, released], default: upright}
        showcase: {type: string, default: airplane}
        regenerated: {type: boolean, default: false}
        shards: {$ref: "#/$defs/count", default: 1}
        released: {type: object, additionalProperties: {$ref: "#/$defs/names"}, default: {}}
        network: {$ref: "#/$defs/network", default: {}}
        training: {$ref: "#/$defs/training", default: {}}
        options: {$ref: "#/$defs/options", default: {}}
  methods:
    type: object
    default: {}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [module]
      properties:
        module: {type: string}
        objective: {enum: [source, joint, rotation], default: source}
        options: {type: object, default: {}}
        needs: {$ref: "#/$defs/names", default: []}
        independent: {type: boolean, default: false}
        experiments: {$ref: "#/$defs/names", default: [main, leaderboard]}
  experiments:
    type: object
    propertyNames: {pattern: '^\w[\w-]*$'}
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        title: {type: string, default: ""}
        paper: {type: string, default: ""}
        view:
          enum: [table, sweep, speed, steps, reconstructions, marginals, leaderboard, streams]
          default: table
        datasets: {type: [array, "null"], items: {type: string}, default: null}
        methods:
          type: array
          default: []
          items: {type: [string, object], required: [method], properties: {method: {type: string}}}
        sweep:
          type: object
          maxProperties: 1
          additionalProperties: {type: array, minItems: 1}
          default: {}
        streams: {type: array, minItems: 1, items: {type: object}, default: [{}]}
        protocol: {type: object, default: {}}
        corruptions: {type: [array, "null"], minItems: 1, items: {type: string}, default: null}
        severities: {$ref: "#/$defs/severities"}
        clouds: {type: [integer, "null"], minimum: 1}
        subsets: {$ref: "#/$defs/subsets", default: {}}
        showcase: {type: boolean, default: false}
        timing: {enum: [batch, single, null], default: null}
        compare: {type: [string, "null"], default: null}
        grid: {type: array, minItems: 1, items: {type: integer, minimum: 2}, default: [32, 128]}
$defs:
  count: {type: integer, minimum: 1}
  share: {type: number, minimum: 0, exclusiveMaximum: 1}
  names: {type: array, items: {type: string}}
  checksum: {type: [string, "null"], pattern: "^(md5|sha256):[0-9a-fA-F]+$"}
  severities: {type: array, minItems: 1, uniqueItems: true, items: {enum: [1, 2, 3, 4, 5]}}
  subsets: {type: object, additionalProperties: {type: [integer, "null"], minimum: 1}}
  options: {type: object, additionalProperties: {type: object}}
  by_split:
    type: [object, "null"]
    propertyNames: {enum: [train, test]}
    additionalProperties: {$ref: "#/$defs/count"}
  network:
    type: object
    additionalProperties: false
    properties:
      width: {$ref: "#/$defs/count"}
      depth: {$ref: "#/$defs/count"}
      heads: {$ref: "#/$defs/count"}
      decoder_depth: {$ref: "#/$defs/count"}
      embed_width: {$ref: "#/$defs/count"}
      position_width: {$ref: "#/$defs/count"}
      head_width: {$ref: "#/$defs/count"}
      points: {$ref: "#/$defs/count"}
      patches: {$ref: "#/$defs/count"}
      patch_size: {$ref: "#/$defs/count"}
      drop_path: {$ref: "#/$defs/share"}
      dropout: {$ref: "#/$defs/share"}
  training:
    type: object
    propertyNames: {enum: [all, source, joint, rotation, reconstruction]}
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        epochs: {$ref: "#/$defs/count"}
        min_steps: {type: integer, minimum: 0}
        warmup_epochs: {type: number, minimum: 0}
        lr: {type: number, exclusiveMinimum: 0}
        weight_decay: {type: number, minimum: 0}
        batch_size: {type: integer, minimum: 2}
        mask_ratio: {$ref: "#/$defs/share"}
        reconstruction_weight: {type: number, minimum: 0}
        embed: {enum: [all, visible]}
        augment: {type: boolean}
        angles: {type: array, minItems: 2, items: {type: number}}
        start: {type: [string, "null"]}
        network: {$ref: "#/$defs/network"}
