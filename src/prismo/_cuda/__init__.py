"""The parts of `prismo.cuda.Kernel`: its declaration, its arguments, its code and its launch."""
