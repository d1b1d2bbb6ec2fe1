"""Advice on method, learnt from turns that met trouble."""

from otto.lessons.extract import distil
from otto.lessons.lesson import Lesson
from otto.lessons.store import LessonStore
from otto.lessons.triggers import trouble

__all__ = ["Lesson", "LessonStore", "distil", "trouble"]
