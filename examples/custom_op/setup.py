"""The op as a package: pip install --no-build-isolation examples/custom_op"""

from setuptools import setup

from wherry.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="snake-ops",
    version="1.0",
    py_modules=[],
    ext_modules=[CppExtension("snake_ops", ["snake.cc"])],
    cmdclass={"build_ext": BuildExtension},
)
