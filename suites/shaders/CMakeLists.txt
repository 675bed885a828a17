# Tests of single shaders.
