tilework_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name NVIDIA)
tilework_tablegen(Passes.td NVIDIAPasses.md -gen-pass-doc)
