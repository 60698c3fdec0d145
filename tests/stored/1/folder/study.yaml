preset: smoke
datasets: {shapes: {classes: [bowl, chair], per_class: {train: 3, test: 2}, points: 128}}
methods: {flip: {module: examples/flip.py, options: {weight: 0.5, batch_size: 32}, needs: [batch]}}
experiments: {main: {methods: [source, t3a, dua], corruptions: [uniform]}}
corruptions_per_job: 1
