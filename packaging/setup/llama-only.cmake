# llama-cpp-python forces llama.cpp's large utility library on in CMake's cache, but never loads it.
# A plain variable takes precedence over the cache.
set(LLAMA_BUILD_COMMON OFF)
