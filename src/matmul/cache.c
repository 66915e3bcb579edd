#include "matmul/cache.h"

#include "base/hash.h"

#include <pthread.h>
#include <stdatomic.h>

typedef enum EntryState { ENTRY_BUILDING, ENTRY_READY, ENTRY_FAILED } EntryState;

typedef struct Entry {
    MatmulPlan plan; /* first, so that a plan's address is its entry's */
    const Allocator *allocator;
    atomic_int references; /* the cache's list holds one */
    MatmulKey key;
    uint64_t hash;
    EntryState state;
    Error failure;
    struct Entry *next;
} Entry;

/* Plans are looked up when programs compile and load, never as they run, so a list will do. */
struct MatmulCache {
    const Allocator *allocator;
    MatmulContext context;
    int capacity;
    pthread_mutex_t lock;
    pthread_cond_t built;
    Entry *entries; /* the latest to be asked for comes first */
    MatmulCounts counts;
};

static void entry_release(Entry *entry)
{
    if (!entry || atomic_fetch_sub(&entry->references, 1) > 1)
        return;
    if (entry->state == ENTRY_READY)
        matmul_plan_discard(&entry->plan);
    deallocate(entry->allocator, entry);
}

void matmul_plan_release(const MatmulPlan *plan)
{
    entry_release((Entry *)plan);
}

Status matmul_cache_create(const Allocator *allocator, const MatmulContext *context, int capacity,
                           MatmulCache **result, Error *error)
{
    MatmulCache *cache = allocate_zeroed(allocator, 1, sizeof *cache);
    if (!cache)
        return fail(error, ERR_NO_MEMORY, "out of memory making a cache of matmul plans");
    *cache = (MatmulCache){.allocator = allocator, .context = *context, .capacity = capacity};
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->built, NULL);
    *result = cache;
    return OK;
}

void matmul_cache_destroy(MatmulCache *cache)
{
    if (!cache)
        return;
    for (Entry *entry = cache->entries, *next; entry; entry = next) {
        next = entry->next;
        entry_release(entry);
    }
    pthread_cond_destroy(&cache->built);
    pthread_mutex_destroy(&cache->lock);
    deallocate(cache->allocator, cache);
}

/* Takes the entry with this key out of the list. Gives NULL if there is none. */
static Entry *unlink_entry(MatmulCache *cache, const MatmulKey *key, uint64_t hash)
{
    for (Entry **link = &cache->entries; *link; link = &(*link)->next) {
        Entry *entry = *link;
        if (entry->hash == hash && matmul_key_equal(&entry->key, key)) {
            *link = entry->next;
            return entry;
        }
    }
    return NULL;
}

/* A plan that another thread was building will never be ready in the child. */
void matmul_cache_at_fork(MatmulCache *cache, ForkPhase phase)
{
    for (Entry **link = &cache->entries; phase == FORK_IN_CHILD && *link;) {
        if ((*link)->state == ENTRY_BUILDING)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    if (phase == FORK_IN_CHILD)
        pthread_cond_init(&cache->built, NULL);
    mutex_at_fork(&cache->lock, phase);
}

static Entry *unlink_oldest_plan(MatmulCache *cache)
{
    const Entry *oldest = NULL;
    for (const Entry *entry = cache->entries; entry; entry = entry->next)
        oldest = entry->state == ENTRY_READY ? entry : oldest;
    return oldest ? unlink_entry(cache, &oldest->key, oldest->hash) : NULL;
}

/* Gives a reference to the entry for `key`, once any build of it has ended. If there is none, the
 * cache takes `fresh` for the caller to build, or this gives NULL. */
static Entry *claim(MatmulCache *cache, const MatmulKey *key, uint64_t hash, Entry *fresh)
{
    pthread_mutex_lock(&cache->lock);
    Entry *entry = unlink_entry(cache, key, hash);
    entry = entry ? entry : fresh;
    if (entry) {
        entry->next = cache->entries;
        cache->entries = entry;
        atomic_fetch_add(&entry->references, 1);
        cache->counts.waiting++;
        while (entry != fresh && entry->state == ENTRY_BUILDING)
            pthread_cond_wait(&cache->built, &cache->lock);
        cache->counts.waiting--;
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

static void build(MatmulCache *cache, Entry *entry, const MatmulDescriptor *descriptor)
{
    Status status = matmul_plan_build(&cache->context, descriptor, &entry->plan, &entry->failure);
    Entry *dropped = NULL;
    pthread_mutex_lock(&cache->lock);
    entry->state = status == OK ? ENTRY_READY : ENTRY_FAILED;
    cache->counts.built += status == OK;
    if (status != OK)
        dropped = unlink_entry(cache, &entry->key, entry->hash);
    else if (cache->counts.cached == cache->capacity)
        dropped = unlink_oldest_plan(cache);
    else
        cache->counts.cached++;
    pthread_cond_broadcast(&cache->built);
    pthread_mutex_unlock(&cache->lock);
    entry_release(dropped);
}

Status matmul_cache_get(MatmulCache *cache, const MatmulDescriptor *descriptor,
                        const MatmulPlan **plan, bool *is_new, Error *error)
{
    MatmulDescriptor normal = matmul_normalize(*descriptor);
    MatmulKey key = matmul_key(&normal);
    uint64_t hash = hash_bytes(0, key.words, sizeof key.words);
    Entry *entry = claim(cache, &key, hash, NULL);
    bool builds = false;
    if (!entry) {
        Entry *fresh = allocate_zeroed(cache->allocator, 1, sizeof *fresh);
        if (!fresh)
            return fail(error, ERR_NO_MEMORY, "out of memory making a matmul plan");
        *fresh = (Entry){.allocator = cache->allocator, .references = 1, .key = key, .hash = hash};
        entry = claim(cache, &key, hash, fresh);
        builds = entry == fresh;
        if (builds)
            build(cache, entry, &normal);
        else
            entry_release(fresh);
    }
    if (is_new)
        *is_new = builds;
    if (entry->state == ENTRY_READY) {
        *plan = &entry->plan;
        return OK;
    }
    *error = entry->failure;
    entry_release(entry);
    return error->status;
}

MatmulPolicy matmul_cache_policy(const MatmulCache *cache)
{
    return cache && cache->context.library ? POLICY_FASTEST : POLICY_GENERATED;
}

MatmulCounts matmul_cache_counts(MatmulCache *cache)
{
    pthread_mutex_lock(&cache->lock);
    MatmulCounts counts = cache->counts;
    pthread_mutex_unlock(&cache->lock);
    return counts;
}
