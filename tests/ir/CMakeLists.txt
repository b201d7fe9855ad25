softwarp_test(ir USES softwarp_ir)
