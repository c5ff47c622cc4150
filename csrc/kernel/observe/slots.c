// Writing a block of slots, as floats or rounded to float16.

// Functions that take this are inlined, so that each type gets loops of its own.
typedef struct Slots {
    void *first;
    bool float16;
} Slots;

INLINE Slots slots_from(Slots slots, size_t index) {
    size_t size = SLOT_SIZE * (slots.float16 ? sizeof(Float16) : sizeof(float));
    return (Slots){(char *)slots.first + index * size, slots.float16};
}

INLINE void store_slot(Slots slots, size_t index, Wide v) {
    if (slots.float16) {
        wide_store_float16(slots_from(slots, index).first, v);
    } else {
        wide_store(slots_from(slots, index).first, v);
    }
}

// As many as a vector holds.
INLINE void store_slots(Slots slots, size_t index, Broad v) {
    if (slots.float16) {
        broad_store_float16(slots_from(slots, index).first, v);
    } else {
        broad_store(slots_from(slots, index).first, v);
    }
}

INLINE void clear_slots(Slots slots, int from, int end) {
    for (size_t index = (size_t)from; index + 1 < (size_t)end; index += 2) {
        for (size_t i = 0; i < 2; i += WIDES) {
            store_slots(slots, index + i, broad(0));
        }
        __asm__ volatile(""); // or the compiler calls memset, which is slower for so little
    }
    if (from < end) {
        store_slot(slots, (size_t)end - 1, wide(0));
    }
}
