"""Reaching into the actors of a memory on back end ray."""

import os

import ray


def get_actors(memory):
    return memory._model.holder.get_engine().engines


def call_in_actor(actor, function):
    """The result of ``function(shard)`` in the actor's process."""
    return ray.get(actor.__ray_call__.remote(function))


def get_process_ids(memory):
    return [call_in_actor(actor, lambda _: os.getpid()) for actor in get_actors(memory)]
