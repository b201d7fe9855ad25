# The transforms are those of DUCC, the successor of pocketfft, under its BSD licence.
set(ducc ${SOFTWARP_SDK}/ducc)
softwarp_layer(fft USES softwarp_dnn)
target_sources(softwarp_fft PRIVATE ${ducc}/ducc0/infra/mav.cc ${ducc}/ducc0/infra/threading.cc)
set_source_files_properties(${ducc}/ducc0/infra/mav.cc ${ducc}/ducc0/infra/threading.cc
                            PROPERTIES COMPILE_OPTIONS -w)
target_include_directories(softwarp_fft SYSTEM PRIVATE ${ducc})
target_compile_definitions(softwarp_fft PRIVATE DUCC0_NO_LOWLEVEL_THREADING)
