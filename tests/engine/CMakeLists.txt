softwarp_test(jit USES softwarp_engine)
