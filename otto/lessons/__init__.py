"""Advice on method, learnt from turns that met trouble."""

from otto.lessons.extract import extract_lessons
from otto.lessons.lesson import Lesson
from otto.lessons.store import LessonStore
from otto.lessons.triggers import signs_of_trouble

__all__ = ["Lesson", "LessonStore", "extract_lessons", "signs_of_trouble"]
