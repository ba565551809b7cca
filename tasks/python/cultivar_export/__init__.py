"""The code that goes along with an exported kernel.

An export holds the text of the modules that it needs, less their imports of each other. So no two
define the same name, and none uses a word that KernelBench refuses.
"""
