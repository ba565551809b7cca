#pragma once

// For clang-tidy and the fuzzer. Cap'n Proto 0.9 compares a C string with a kj::StringPtr in a way
// that Clang refuses in C++20, unless these overloads are declared first.
namespace kj {
class StringPtr;
bool operator==(const char*, const StringPtr&);
bool operator!=(const char*, const StringPtr&);
}  // namespace kj
