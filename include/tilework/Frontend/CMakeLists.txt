tilework_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name TWFrontend)
tilework_tablegen(Passes.td FrontendPasses.md -gen-pass-doc)
tilework_tablegen_pair(TransformOps.td TransformOps op)
tilework_tablegen(TransformOps.td TransformOps.md -gen-op-doc)
