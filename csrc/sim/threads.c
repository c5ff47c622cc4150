#define _POSIX_C_SOURCE 200809L
#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

// Waking a sleeping thread costs a good part of a step, so a thread first waits awake, briefly.
#define WAKEFUL_YIELDS 400

typedef struct Worker {
    Threads *pool;
    pthread_t thread;
    int index;
} Worker;

struct Threads {
    pid_t process;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    atomic_uint started, finished; // jobs; and workers' shares of jobs
    Job *job;                      // NULL tells the workers to end
    void *argument;
    int worker_count;
    Worker workers[];
};

static void wait_for(Threads *pool, atomic_uint *counter, unsigned value) {
    for (int i = 0; i < WAKEFUL_YIELDS; i++) {
        if (atomic_load(counter) == value) {
            return;
        }
        sched_yield();
    }
    pthread_mutex_lock(&pool->mutex);
    while (atomic_load(counter) != value) {
        pthread_cond_wait(&pool->changed, &pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
}

static unsigned count_up(Threads *pool, atomic_uint *counter) {
    pthread_mutex_lock(&pool->mutex);
    unsigned value = atomic_fetch_add(counter, 1) + 1;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    return value;
}

static void *work(void *argument) {
    Worker *worker = argument;
    Threads *pool = worker->pool;
    for (unsigned next = 1;; next++) {
        wait_for(pool, &pool->started, next);
        if (!pool->job) {
            return NULL;
        }
        pool->job(pool->argument, worker->index);
        count_up(pool, &pool->finished);
    }
}

Threads *threads_create(int count) {
    Threads *pool = calloc(1, sizeof *pool + (size_t)count * sizeof(Worker));
    if (!pool) {
        return NULL;
    }
    pool->process = getpid();
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->changed, NULL);
    for (; pool->worker_count < count - 1; pool->worker_count++) {
        Worker *worker = &pool->workers[pool->worker_count];
        worker->pool = pool;
        worker->index = pool->worker_count + 1;
        if (pthread_create(&worker->thread, NULL, work, worker)) {
            threads_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

bool threads_belong_to_this_process(const Threads *pool) {
    return pool->process == getpid();
}

void threads_destroy(Threads *pool) {
    if (pool && threads_belong_to_this_process(pool)) {
        pool->job = NULL;
        count_up(pool, &pool->started);
        for (int i = 0; i < pool->worker_count; i++) {
            pthread_join(pool->workers[i].thread, NULL);
        }
        pthread_cond_destroy(&pool->changed);
        pthread_mutex_destroy(&pool->mutex);
    }
    free(pool);
}

void threads_run(Threads *pool, Job *job, void *argument) {
    pool->job = job;
    pool->argument = argument;
    unsigned jobs = count_up(pool, &pool->started);
    job(argument, 0);
    wait_for(pool, &pool->finished, jobs * (unsigned)pool->worker_count);
}
