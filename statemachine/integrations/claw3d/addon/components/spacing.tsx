// Keeps badges, signs and bubbles from covering one another when their avatars stand together.

import { useFrame } from "@react-three/fiber";
import { type ReactNode, useEffect, useRef } from "react";
import * as THREE from "three";

/** As the camera sees it: `x` is the middle, and `y` the bottom. */
type Box = { x: number; y: number; width: number; height: number };
type Placed = { rank: number; box?: Box };

// Moving aside by this many of its own widths is tried, as well as moving up.
const SIDESTEPS = [0, -1, 1];
// A new place must be this much nearer than the last, or it would flicker between two.
const LOYALTY = 0.75;
const LINE_WIDTH = 0.02;

const everything: Placed[] = [];
const point = new THREE.Vector3();

const overlap = (one: Box, other: Box) =>
  Math.abs(one.x - other.x) < (one.width + other.width) / 2 &&
  one.y < other.y + other.height &&
  other.y < one.y + one.height;

function liftedClear(box: Box, others: Box[]): Box {
  const inTheWay = others.find((other) => overlap(box, other));
  return inTheWay ? liftedClear({ ...box, y: inTheWay.y + inTheWay.height }, others) : box;
}

type Props = {
  /** It gives way to all of a lower rank, and to those of its own that came first. */
  rank: number;
  width: number;
  height: number;
  /** The colour and the render order of the line that leads back to where it belongs. */
  line: { color: string; order: number };
  children: ReactNode;
};

/** Puts its children, which stand on its origin, in the nearest place that is free. */
export function Spaced({ rank, width, height, line, children }: Props) {
  const home = useRef<THREE.Group>(null!);
  const moved = useRef<THREE.Group>(null!);
  const leader = useRef<THREE.Mesh>(null!);
  const placed = useRef<Placed>({ rank });
  const lastSidestep = useRef(0);
  useEffect(() => {
    const own = Object.assign(placed.current, { rank });
    everything.push(own);
    everything.sort((one, other) => one.rank - other.rank);
    return () => void everything.splice(everything.indexOf(own), 1);
  }, [rank]);

  useFrame(({ camera }) => {
    placed.current.box = undefined;
    if (!home.current.parent?.visible) return;
    const scale = home.current.getWorldScale(point).x;
    const { x, y } = camera.worldToLocal(home.current.getWorldPosition(point));
    const size = { width: width * scale, height: height * scale };
    const before = everything.slice(0, everything.indexOf(placed.current));
    const others = before.flatMap(({ box }) => box ?? []);
    const [{ box, sidestep }] = SIDESTEPS.map((sidestep) => {
      const box = liftedClear({ ...size, x: x + sidestep * size.width, y }, others);
      const distance = Math.hypot(box.x - x, box.y - y);
      return { box, sidestep, cost: distance * (sidestep === lastSidestep.current ? LOYALTY : 1) };
    }).sort((one, other) => one.cost - other.cost);
    placed.current.box = box;
    lastSidestep.current = sidestep;

    const [right, up] = [(box.x - x) / scale, (box.y - y) / scale];
    moved.current.position.set(right, up, 0);
    leader.current.visible = right !== 0 || up !== 0;
    leader.current.position.set(right / 2, up / 2, 0);
    leader.current.rotation.z = Math.atan2(up, right);
    leader.current.scale.x = Math.hypot(right, up) || 1;
  });

  return (
    <group ref={home}>
      <group ref={moved}>{children}</group>
      <mesh ref={leader} renderOrder={line.order} raycast={() => null}>
        <planeGeometry args={[1, LINE_WIDTH]} />
        <meshBasicMaterial color={line.color} transparent depthTest={false} toneMapped={false} />
      </mesh>
    </group>
  );
}
