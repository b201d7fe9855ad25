softwarp_test(numerics USES softwarp_numerics)
# The sweeps take too long without optimisation.
target_compile_options(numerics_test PRIVATE -O1)
