/* The dry run, in which launches are described and not run. */
#include "tests/cudasim/driver/driver.h"
#include "tests/cudasim/library.h"

/* What a GPU fetches at least. No aligned access crosses one. */
enum { SECTOR_BYTES = 32 };

static ARRAY(cudasim_launch) described;

typedef struct {
    ptx_region region;
    uint8_t *is_read; /* for each sector; NULL until one is */
} operand;

typedef struct {
    sim_work *work;
    ARRAY(operand) operands;
    int64_t bytes_read;
    uint8_t discarded[SECTOR_BYTES];
} probe;

static operand *operand_of(probe *run, ptx_region region) {
    for (size_t i = 0; i < run->operands.count; i++)
        if (run->operands.items[i].region.address == region.address)
            return &run->operands.items[i];
    APPEND(run->operands, (operand){region});
    return &run->operands.items[run->operands.count - 1];
}

/* A ptx_find_fn that gives one sector at a time, to count those that are read. Writes are lost. */
static const char *find_sector(void *user, uint64_t address, bool write, ptx_region *out) {
    probe *run = user;
    const char *refusal = sim_find_memory(run->work, address, write, out);
    if (refusal || address - out->address >= out->bytes)
        return refusal;
    operand *whole = operand_of(run, *out);
    uint64_t sector = (address - out->address) / SECTOR_BYTES, offset = sector * SECTOR_BYTES;
    *out = (ptx_region){out->address + offset, SECTOR_BYTES,
                        write ? memset(run->discarded, 0, SECTOR_BYTES) : out->data + offset};
    if (!whole->is_read)
        whole->is_read = zeroed(whole->region.bytes / SECTOR_BYTES + 1);
    if (!write && !whole->is_read[sector]) {
        whole->is_read[sector] = true;
        run->bytes_read += SECTOR_BYTES;
    }
    return NULL;
}

/* The size of all the allocations that the parameters point into. */
static int64_t count_reachable_bytes(probe *run, const ptx_signature *kernel,
                                     const ptx_launch *launch) {
    for (uint32_t at = 0; at + sizeof(uint64_t) <= kernel->parameter_bytes;
         at += sizeof(uint64_t)) {
        uint64_t word;
        ptx_region region;
        memcpy(&word, launch->parameters + at, sizeof word);
        if (sim_region_around(word, &region))
            operand_of(run, region);
    }
    int64_t bytes = 0;
    for (size_t i = 0; i < run->operands.count; i++)
        bytes += (int64_t)run->operands.items[i].region.bytes;
    return bytes;
}

static void add(const char *name, int64_t blocks, int64_t threads, int64_t bytes_read) {
    cudasim_launch launch = {"", blocks, threads, bytes_read};
    snprintf(launch.name, sizeof launch.name, "%s", name);
    APPEND(described, launch);
    if (strcmp(getenv("CUDASIM_DRY_RUN"), "print") == 0)
        fprintf(stderr, "cudasim: %s: %lld blocks of %lld, up to %lld bytes read\n", name,
                (long long)blocks, (long long)threads, (long long)bytes_read);
}

void sim_describe_launch(sim_work *work, const ptx_program *program, ptx_launch launch) {
    const ptx_signature *kernel = ptx_signature_of(program);
    probe run = {work};
    int64_t blocks = (int64_t)launch.grid[0] * launch.grid[1] * launch.grid[2];
    int64_t bytes = count_reachable_bytes(&run, kernel, &launch);
    launch.find = find_sector;
    launch.user = &run;
    if (blocks < CUDASIM_FEW_BLOCKS && bytes > CUDASIM_MANY_BYTES &&
        ptx_run(program, &launch, &(ptx_error){0}))
        bytes = run.bytes_read;
    add(kernel->name, blocks, (int64_t)launch.block[0] * launch.block[1] * launch.block[2], bytes);
    for (size_t i = 0; i < run.operands.count; i++)
        free(run.operands.items[i].is_read);
    free(run.operands.items);
}

bool cudasim_describe_library_call(const char *name) {
    if (sim.is_dry_run)
        add(name, 0, 0, 0);
    return sim.is_dry_run;
}

const cudasim_launch *cudasim_take_launches(size_t *count) {
    static cudasim_launch *taken;
    free(taken);
    taken = described.items;
    *count = described.count;
    described.items = NULL;
    described.count = 0;
    return taken;
}
