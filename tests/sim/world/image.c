/* A file's contents, as pages in a tree. A page that was only ever zero is left out, so preallocation costs nothing. */
#include "tests/sim/world/disk.h"

#define PAGE_BYTES ((size_t)4096)
#define SECTOR_BYTES ((size_t)512)
#define TORN_SECTOR_PERCENT 25

static const uint8_t zero_page[PAGE_BYTES];

static const uint8_t *page_at(const struct image *image, uint64_t number)
{
    const struct tree_entry *entry = sim_tree_find(image->tree, TREE_AT, NUMBER_KEY(number));
    return entry != NULL ? entry->value.data : zero_page;
}

void image_read(const struct image *image, uint64_t offset, size_t len, uint8_t *out)
{
    for (uint64_t at = offset, end = offset + len, step; at < end; at += step) {
        const struct tree_entry *page = sim_tree_find(image->tree, TREE_AT_OR_AFTER, NUMBER_KEY(at / PAGE_BYTES));
        uint64_t start = page == NULL ? end : load_be(page->key.data, page->key.len) * PAGE_BYTES;
        step = MIN(end, start > at ? start : start + PAGE_BYTES) - at;
        if (start > at)
            memset(out + (at - offset), 0, step);
        else
            memcpy(out + (at - offset), page->value.data + (at - start), step);
    }
}

void image_write(struct image *image, uint64_t offset, struct slice bytes)
{
    for (size_t done = 0, step; done < bytes.len; done += step) {
        uint64_t number = (offset + done) / PAGE_BYTES;
        size_t within = (offset + done) % PAGE_BYTES;
        step = MIN(bytes.len - done, PAGE_BYTES - within);
        const uint8_t *old = page_at(image, number);
        if (memcmp(old + within, bytes.data + done, step) == 0)
            continue;
        uint8_t page[PAGE_BYTES];
        if (step < PAGE_BYTES) {
            memcpy(page, old, PAGE_BYTES);
            memcpy(page + within, bytes.data + done, step);
        }
        sim_tree_put(&image->tree, NUMBER_KEY(number),
                     slice_of(step < PAGE_BYTES ? page : bytes.data + done, PAGE_BYTES));
    }
}

/* Each changed sector is new, old, or new only up to some byte. The size is the new one, the old, or one between. */
void file_lose_power(struct inode *inode, struct world *world, unsigned kept_percent)
{
    if (kept_percent == 100)
        return;
    struct image left = {.file_bytes = inode->durable.file_bytes, .version = inode->current.version};
    if (world_chance(world, kept_percent))
        left.file_bytes = inode->current.file_bytes;
    if (left.file_bytes > inode->durable.file_bytes && world_chance(world, 50))
        left.file_bytes -= rng_below(&world->rng, left.file_bytes - inode->durable.file_bytes);

    for (uint64_t offset = 0; offset < left.file_bytes; offset += PAGE_BYTES) {
        const uint8_t *newer = page_at(&inode->current, offset / PAGE_BYTES);
        const uint8_t *older = page_at(&inode->durable, offset / PAGE_BYTES);
        if (newer == zero_page && older == zero_page)
            continue;
        uint8_t page[PAGE_BYTES];
        memcpy(page, older, PAGE_BYTES);
        for (size_t at = 0; newer != older && at < PAGE_BYTES; at += SECTOR_BYTES) {
            if (!world_chance(world, kept_percent))
                continue;
            bool torn = world_chance(world, TORN_SECTOR_PERCENT);
            memcpy(page + at, newer + at, torn ? rng_below(&world->rng, SECTOR_BYTES) : SECTOR_BYTES);
        }
        image_write(&left, offset, slice_of(page, MIN(PAGE_BYTES, left.file_bytes - offset)));
    }
    sim_tree_release(inode->current.tree);
    inode->current = left;
}
