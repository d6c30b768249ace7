import sys

from gsn_jax.cli import main

sys.exit(main())
