"""An open-addressing hash table that interns fixed-width keys, indexing them in insertion order."""

from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

cdef struct KeyTable:
    int width  # words per key
    int size  # number of keys
    vector[uint64_t] keys  # (size, width) in insertion order
    vector[int] buckets  # (2**k,) a key index, or -1 if the bucket is empty


cdef inline int reset_table(KeyTable* table, int width) except -1 nogil:
    table.width = width
    table.size = 0
    table.keys.clear()
    table.buckets.assign(max(16, min(1024, <int>table.buckets.size())), -1)
    return 0


cdef inline uint64_t* get_key(KeyTable* table, int index) noexcept nogil:
    return table.keys.data() + <size_t>index * table.width


cdef inline uint64_t pack_pair(int high, int low) noexcept nogil:
    return (<uint64_t><unsigned int>high << 32) | <unsigned int>low


cdef inline int* _find_bucket(KeyTable* table, const uint64_t* key) noexcept nogil:
    cdef uint64_t hash_value = 0, difference, mask = table.buckets.size() - 1
    cdef const uint64_t* stored_key
    cdef int word
    for word in range(table.width):
        hash_value = (hash_value ^ key[word]) * 0x9E3779B97F4A7C15ULL
        hash_value ^= hash_value >> 32
    hash_value = (hash_value * 0x9E3779B97F4A7C15ULL) >> 32
    while table.buckets[hash_value & mask] >= 0:
        stored_key = get_key(table, table.buckets[hash_value & mask])
        difference = 0
        for word in range(table.width):
            difference |= stored_key[word] ^ key[word]
        if not difference:
            break
        hash_value += 1
    return &table.buckets[hash_value & mask]


cdef inline int intern_key(KeyTable* table, const uint64_t* key) except -1 nogil:
    """Return the index of `key`, inserting it if it is new."""
    cdef int* bucket = _find_bucket(table, key)
    cdef int index
    if bucket[0] >= 0:
        return bucket[0]
    bucket[0] = table.size
    table.size += 1
    for index in range(table.width):
        table.keys.push_back(key[index])
    if 2 * <size_t>table.size > table.buckets.size():
        table.buckets.assign(4 * table.buckets.size(), -1)
        for index in range(table.size):
            _find_bucket(table, get_key(table, index))[0] = index
    return table.size - 1
