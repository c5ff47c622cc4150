// A pool of threads that run one job at a time, together with the caller.
#pragma once

#include <stdbool.h>

typedef struct Threads Threads;
typedef void Job(void *argument, int thread);

// `count` includes the caller, which is thread 0. NULL on failure.
Threads *threads_create(int count);
void threads_destroy(Threads *threads);

// Threads do not survive a fork, so a child has to make a pool of its own.
bool threads_belong_to_this_process(const Threads *threads);

// Returns when every thread has finished the job.
void threads_run(Threads *threads, Job *job, void *argument);
