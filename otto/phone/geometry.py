"""Points and rectangles on a phone's screen, in pixels."""

from typing import NamedTuple

Point = tuple[int, int]


class Box(NamedTuple):
    """A rectangle. It includes its left and top edges, but not its right and bottom ones."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def centre(self) -> Point:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    def contains_point(self, point: Point) -> bool:
        x, y = point
        return self.left <= x < self.right and self.top <= y < self.bottom

    def contains_box(self, inner: "Box") -> bool:
        return (
            self.left <= inner.left
            and self.top <= inner.top
            and self.right >= inner.right
            and self.bottom >= inner.bottom
        )
