/* Device memory and copies. A device address is not canonical, so the host faults on it; it holds
 * its allocation's number, and is never given out again. */
#include <sys/mman.h>

#include "tests/cudasim/driver/driver.h"

#define DEVICE_TAG ((uint64_t)1 << 62)
enum {
    OFFSET_BITS = 34,
    /* Leaves room to notice a small underrun, and gives the least alignment that is promised. */
    FIRST_OFFSET = 0x100100,
};

/* Races are judged on whole allocations. */
typedef struct {
    ptx_region region;
    CUcontext context;
    int writer; /* a stream */
    uint32_t written;
    sim_clock read;
    int checked_stream; /* with the next two, the latest access, which needs no second check */
    uint32_t checked_tick;
    bool checked_write;
} allocation;

static ARRAY(allocation *) allocations;

static const char *find_allocation(uint64_t address, allocation **out) {
    uint64_t number = (address ^ DEVICE_TAG) >> OFFSET_BITS;
    if (number >= allocations.count)
        return "it is not device memory";
    *out = allocations.items[number];
    return *out ? NULL : "it has been freed";
}

static const char *order_access(allocation *memory, const sim_work *work, bool write) {
    const uint32_t *known = work->clock.ticks;
    uint32_t tick = known[work->stream];
    if (memory->checked_stream == work->stream && memory->checked_tick == tick &&
        memory->checked_write >= write)
        return NULL;
    if (memory->written > known[memory->writer])
        return "another stream writes it, and no event orders the two";
    for (int stream = 0; write && stream < SIM_MAX_STREAMS; stream++)
        if (memory->read.ticks[stream] > known[stream])
            return "another stream reads it, and no event orders the two";
    if (write) {
        memory->writer = work->stream;
        memory->written = tick;
    }
    memory->read.ticks[work->stream] = tick;
    memory->checked_stream = work->stream;
    memory->checked_tick = tick;
    memory->checked_write = write;
    return NULL;
}

const char *sim_find_memory(void *user, uint64_t address, bool write, ptx_region *out) {
    const sim_work *work = user;
    allocation *memory;
    const char *refusal = find_allocation(address, &memory);
    if (refusal)
        return refusal;
    if (memory->context != work->context)
        return "it is on another device";
    *out = memory->region;
    return order_access(memory, work, write);
}

bool sim_region_around(uint64_t address, ptx_region *out) {
    allocation *memory;
    if (find_allocation(address, &memory))
        return false;
    *out = memory->region;
    return address - out->address < out->bytes;
}

/* Zeros that take no memory until they are written. */
static uint8_t *map_zeros(size_t bytes) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return must(pages == MAP_FAILED ? NULL : pages);
}

static CUresult allocate(CUdeviceptr *out, size_t bytes) {
    CUcontext context = sim_current_context();
    if (!bytes)
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    if (bytes > sim.capacity || context->allocated_bytes > sim.capacity - bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *out = DEVICE_TAG | (uint64_t)allocations.count << OFFSET_BITS | FIRST_OFFSET;
    allocation *memory = zeroed(sizeof *memory);
    memory->region = (ptx_region){*out, bytes, sim.is_dry_run ? map_zeros(bytes) : poisoned(bytes)};
    memory->context = context;
    APPEND(allocations, memory);
    context->allocated_bytes += bytes;
    sim.counters.allocations++;
    sim.counters.live_objects++;
    sim.counters.live_bytes += (int64_t)bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t bytes) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALLOCATES | SIM_UNSAFE_IN_CAPTURE, allocate(out, bytes));
}

/* A real driver may wait for the device here. This one does not, so queued work finds it gone. */
static CUresult deallocate(CUdeviceptr address) {
    allocation *memory;
    if (find_allocation(address, &memory) || memory->region.address != address)
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "not the start of a live allocation");
    if (memory->context != sim_current_context())
        return sim_refuse(CUDA_ERROR_INVALID_CONTEXT, "the memory is of another context");
    allocations.items[(address ^ DEVICE_TAG) >> OFFSET_BITS] = NULL;
    memory->context->allocated_bytes -= memory->region.bytes;
    sim.counters.frees++;
    sim.counters.live_objects--;
    sim.counters.live_bytes -= (int64_t)memory->region.bytes;
    if (sim.is_dry_run)
        munmap(memory->region.data, memory->region.bytes);
    else
        free(memory->region.data);
    free(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS | SIM_UNSAFE_IN_CAPTURE, deallocate(address));
}

static CUresult allocate_pinned(void **out, size_t bytes) {
    if (!bytes)
        return sim_refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    *out = poisoned(bytes);
    sim.counters.live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **out, size_t bytes, unsigned flags) {
    (void)flags;
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALLOCATES | SIM_UNSAFE_IN_CAPTURE,
             allocate_pinned(out, bytes));
}

static CUresult free_pinned(void *block) {
    free(block);
    sim.counters.live_objects--;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *block) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_ALWAYS_ACTS | SIM_UNSAFE_IN_CAPTURE, free_pinned(block));
}

static CUresult describe(void *out, CUpointer_attribute attribute, CUdeviceptr address) {
    allocation *memory;
    if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        return sim_refuse(CUDA_ERROR_NOT_SUPPORTED, "attribute %d is not simulated", attribute);
    if (find_allocation(address, &memory) ||
        address - memory->region.address >= memory->region.bytes)
        return CUDA_ERROR_INVALID_VALUE;
    *(int *)out = memory->context->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address) {
    SIM_CALL(0, describe(out, attribute, address));
}

/* One end of a copy: device memory where it has a context, and else the host's. */
typedef struct {
    CUcontext context;
    CUdeviceptr address;
    void *host;
} copy_end;

/* Host memory is read and written when the copy runs, which is all that pinned memory promises. */
typedef struct {
    sim_work work;
    copy_end target, source; /* a fill has no source */
    size_t bytes;
    uint8_t fill;
    uint8_t staged[];
} copy_work;

static const char *check_end(copy_end end, size_t bytes, allocation **out) {
    const char *refusal = find_allocation(end.address, out);
    if (refusal)
        return refusal;
    uint64_t offset = end.address - (*out)->region.address, size = (*out)->region.bytes;
    if (offset > size || bytes > size - offset)
        return "it is out of bounds";
    return (*out)->context == end.context ? NULL : "it is on another device";
}

void *sim_reach(const sim_work *work, CUcontext owner, CUdeviceptr address, size_t bytes,
                bool write) {
    allocation *memory;
    const char *refusal =
        check_end((copy_end){owner, address}, bytes, &memory) ?: order_access(memory, work, write);
    if (!refusal)
        return memory->region.data + (address - memory->region.address);
    sim_poison(CUDA_ERROR_ILLEGAL_ADDRESS, "can't touch %zu bytes at 0x%llx: %s", bytes, address,
               refusal);
    return NULL;
}

static void *reach(copy_work *copy, copy_end end, bool write) {
    return end.context ? sim_reach(&copy->work, end.context, end.address, copy->bytes, write)
                       : end.host;
}

static void run_copy(sim_work *work) {
    copy_work *copy = (copy_work *)work;
    const void *source = reach(copy, copy->source, false);
    void *target = sim.sticky_error ? NULL : reach(copy, copy->target, true);
    if (sim.is_dry_run && copy->bytes > CUDASIM_MANY_BYTES)
        return;
    if (target && source)
        memcpy(target, source, copy->bytes);
    else if (target)
        memset(target, copy->fill, copy->bytes);
}

/* With `staged`, the host's bytes are taken at once. */
static CUresult enqueue_copy(copy_work wanted, CUstream stream, bool staged, int64_t *counter) {
    SIM_TRY(sim_check_stream(&stream));
    allocation *memory;
    for (int i = 0; i < 2; i++) {
        copy_end end = i ? wanted.target : wanted.source;
        const char *refusal = end.context ? check_end(end, wanted.bytes, &memory) : NULL;
        if (refusal)
            return sim_refuse(CUDA_ERROR_INVALID_VALUE, "can't copy %zu bytes at 0x%llx: %s",
                              wanted.bytes, end.address, refusal);
    }
    wanted.work = (sim_work){run_copy, sizeof wanted + (staged ? wanted.bytes : 0)};
    copy_work *copy = zeroed(wanted.work.bytes);
    *copy = wanted;
    if (staged)
        copy->source.host = memcpy(copy->staged, wanted.source.host, wanted.bytes);
    SIM_TRY(sim_enqueue(stream, &copy->work));
    if (counter)
        ++*counter;
    if (counter == &sim.counters.uploads)
        sim.counters.uploaded_bytes += (int64_t)wanted.bytes;
    if (counter == &sim.counters.peer_copies)
        sim.counters.peer_bytes += (int64_t)wanted.bytes;
    return CUDA_SUCCESS;
}

static copy_end on_device(CUdeviceptr address) {
    return (copy_end){sim_current_context(), address};
}

static copy_end on_host(const void *memory) {
    return (copy_end){.host = (void *)memory};
}

static copy_work copy_of(copy_end target, copy_end source, size_t bytes) {
    return (copy_work){.target = target, .source = source, .bytes = bytes};
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t bytes, CUstream stream) {
    SIM_CALL(SIM_NEEDS_CONTEXT, enqueue_copy(copy_of(on_device(target), on_host(source), bytes),
                                             stream, false, &sim.counters.uploads));
}

/* It returns once the bytes are staged, and they land later, on the default stream. */
CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t bytes) {
    SIM_CALL(SIM_NEEDS_CONTEXT, enqueue_copy(copy_of(on_device(target), on_host(source), bytes),
                                             NULL, true, &sim.counters.uploads));
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t bytes, CUstream stream) {
    SIM_CALL(SIM_NEEDS_CONTEXT, enqueue_copy(copy_of(on_host(target), on_device(source), bytes),
                                             stream, false, &sim.counters.downloads));
}

static CUresult download_now(void *target, CUdeviceptr source, size_t bytes) {
    SIM_TRY(enqueue_copy(copy_of(on_host(target), on_device(source), bytes), NULL, false,
                         &sim.counters.downloads));
    sim_finish(sim_current_context()->default_stream);
    return sim.sticky_error;
}

CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t bytes) {
    SIM_CALL(SIM_NEEDS_CONTEXT | SIM_UNSAFE_IN_CAPTURE, download_now(target, source, bytes));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
    SIM_CALL(SIM_NEEDS_CONTEXT, enqueue_copy(copy_of(on_device(target), on_device(source), bytes),
                                             stream, false, &sim.counters.device_copies));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                           CUcontext source_context, size_t bytes, CUstream stream) {
    copy_end to = {target_context, target}, from = {source_context, source};
    SIM_CALL(SIM_NEEDS_CONTEXT,
             enqueue_copy(copy_of(to, from, bytes), stream, false, &sim.counters.peer_copies));
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char byte, size_t count, CUstream stream) {
    copy_work fill = {.target = on_device(target), .bytes = count, .fill = byte};
    SIM_CALL(SIM_NEEDS_CONTEXT, enqueue_copy(fill, stream, false, NULL));
}
