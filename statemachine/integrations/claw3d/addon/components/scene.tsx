// What the 3D scene gains: a badge, a sign and a bubble over each avatar, and a light at its desk.

import { useFrame } from "@react-three/fiber";
import { useEffect, useMemo, useRef } from "react";
import * as THREE from "three";
import * as paint from "./paint";
import { Spaced } from "./spacing";
import { type Appearance, useAppearances } from "./store";

type Point = [number, number, number];
type Drawn = { appearance: Appearance };

// The middle of Claw3D's nameplate, above an avatar's feet, and half of its greatest height.
const NAMEPLATE: Point = [0, 1.05, 0];
const NAMEPLATE_REACH = 0.17;
const HEIGHTS = { badge: 0.2, sign: 0.56, bubble: 0.22 };
const BOB = 0.06;
// Zooms, in pixels to a unit of the scene. Further out than the first, a state with a sign shrinks
// no more. The others shrink until the second, so that they do not crowd it.
const SIGN_ZOOM = 50;
const BADGE_ZOOM = 34;
// Closer in than this, a sign's bubble stays up. Any other note shows for a few seconds.
const NEAR_ZOOM = 70;
const BUBBLE_SECONDS = 6;
// Above the furniture, and below Claw3D's speech bubbles.
const ON_TOP = 9000;

function usePicture(kind: keyof typeof paint.PAINTERS, appearance: Appearance) {
  const texture = useMemo(() => {
    const painted = new THREE.CanvasTexture(paint.PAINTERS[kind](appearance));
    painted.colorSpace = THREE.SRGBColorSpace;
    return painted;
  }, [kind, appearance]);
  useEffect(() => () => texture.dispose(), [texture]);
  return texture;
}

/** From 0 to 1 and back, once in two seconds at the usual pace. */
const pulse = (clock: THREE.Clock, { pace }: Appearance) =>
  (1 + Math.sin(clock.elapsedTime * Math.PI * pace)) / 2;

const widthOf = (kind: keyof typeof HEIGHTS, { image }: THREE.CanvasTexture) =>
  (HEIGHTS[kind] * image.width) / image.height;

/** A picture that stands on the height `y`. */
function Picture(props: Drawn & { kind: keyof typeof HEIGHTS; map: THREE.CanvasTexture; y?: number }) {
  const { kind, appearance, map, y = 0 } = props;
  return (
    <mesh
      name={`${appearance.label} ${kind}`}
      position={[0, y + HEIGHTS[kind] / 2, 0]}
      renderOrder={ON_TOP + 1}
      // Even a hidden bubble would take the clicks meant for what lies behind it.
      {...(kind === "bubble" && { raycast: () => null })}
    >
      <planeGeometry args={[widthOf(kind, map), HEIGHTS[kind]]} />
      <meshBasicMaterial map={map} transparent depthTest={false} toneMapped={false} />
    </mesh>
  );
}

/** It bobs at the state's pace. */
function Sign({ appearance }: Drawn) {
  const group = useRef<THREE.Group>(null!);
  const map = usePicture("sign", appearance);
  useFrame(({ clock }) => group.current.position.setY(BOB * pulse(clock, appearance)));
  return (
    <group ref={group}>
      <Picture kind="sign" appearance={appearance} map={map} y={HEIGHTS.badge} />
    </group>
  );
}

type OverheadProps = { isSpeaking: boolean; isHushed: boolean };

export function Overhead({ appearance, ...props }: OverheadProps & Partial<Drawn>) {
  return appearance ? <Stack appearance={appearance} {...props} /> : null;
}

function Stack({ appearance, isSpeaking, isHushed }: OverheadProps & Drawn) {
  const facing = useRef<THREE.Group>(null!);
  const stack = useRef<THREE.Group>(null!);
  const bubble = useRef<THREE.Group>(null!);
  const changedAt = useRef(0);
  const [badgeMap, bubbleMap] = [usePicture("badge", appearance), usePicture("bubble", appearance)];
  useEffect(() => {
    changedAt.current = performance.now();
  }, [appearance]);

  useFrame(({ camera }) => {
    const { parent, quaternion } = facing.current;
    parent?.getWorldQuaternion(quaternion).invert().multiply(camera.quaternion);
    // The follow camera has perspective, and is always near.
    const zoom = "isOrthographicCamera" in camera ? camera.zoom : Infinity;
    stack.current.scale.setScalar(Math.max(1, (appearance.sign ? SIGN_ZOOM : BADGE_ZOOM) / zoom));
    const isFresh = performance.now() - changedAt.current < BUBBLE_SECONDS * 1000;
    const isNews = isFresh && Boolean(appearance.note) && zoom > SIGN_ZOOM;
    const isCall = appearance.sign !== null && zoom > NEAR_ZOOM;
    bubble.current.visible = (isNews || isCall) && !isSpeaking && !isHushed;
  });

  // Claw3D's speech bubble takes the nameplate's place, so the badge moves down out of its way.
  const base = isSpeaking ? -NAMEPLATE_REACH - HEIGHTS.badge : NAMEPLATE_REACH;
  const top = HEIGHTS.badge + (appearance.sign ? HEIGHTS.sign + BOB : 0);
  const width = Math.max(widthOf("badge", badgeMap), appearance.sign ? HEIGHTS.sign : 0);
  const line = { color: paint.glowOf(appearance)!, order: ON_TOP };
  return (
    <group ref={facing} position={NAMEPLATE}>
      <group ref={stack} position={[0, base, 0]}>
        <Spaced rank={appearance.sign ? 0 : 1} width={width} height={top} line={line}>
          <Picture kind="badge" appearance={appearance} map={badgeMap} />
          {appearance.sign && <Sign appearance={appearance} />}
        </Spaced>
        <group ref={bubble} position={[0, top, 0]} visible={false}>
          <Spaced rank={2} width={widthOf("bubble", bubbleMap)} height={HEIGHTS.bubble} line={line}>
            <Picture kind="bubble" appearance={appearance} map={bubbleMap} />
          </Spaced>
        </group>
      </group>
    </group>
  );
}

/** Runs in each frame, after Claw3D has drawn these parts in one of its three statuses. */
export function restyle(
  appearance: Appearance | undefined,
  dot: THREE.MeshBasicMaterial | null,
  ring: THREE.MeshBasicMaterial | null,
  wordlessBubble: THREE.Group | null,
): void {
  const glow = paint.glowOf(appearance);
  if (!glow) return;
  dot?.color.set(glow);
  ring?.color.set(glow);
  // It would say "error" for an agent that is blocked.
  if (wordlessBubble) wordlessBubble.visible = false;
}

export function DeskLights(props: {
  desks: { x: number; y: number }[];
  deskByAgent: Record<string, number>;
  toWorld: (x: number, y: number) => Point;
}) {
  const appearances = useAppearances();
  return Object.entries(props.deskByAgent).map(([agentId, index]) => {
    const [appearance, desk] = [appearances.get(agentId), props.desks[index]];
    if (!appearance || !desk) return null;
    return <DeskLight key={agentId} appearance={appearance} seat={props.toWorld(desk.x, desk.y)} />;
  });
}

/** It is painted, since each real light would slow every surface in the office. */
function DeskLight({ appearance, seat }: Drawn & { seat: Point }) {
  const map = usePicture("pool", appearance);
  const pool = useRef<THREE.MeshBasicMaterial>(null!);
  useFrame(({ clock }) => {
    // A slow state's light is dim.
    const brightness = Math.min(1, 0.5 + 0.4 * appearance.pace);
    pool.current.opacity = brightness * (0.8 + 0.2 * pulse(clock, appearance));
  });
  return (
    <group name={`${appearance.label} desk`} position={seat}>
      <mesh position={[0, 0.02, 0.1]} rotation={[-Math.PI / 2, 0, 0]}>
        <planeGeometry args={[2.6, 2.2]} />
        <meshBasicMaterial ref={pool} map={map} transparent depthWrite={false} toneMapped={false} />
      </mesh>
    </group>
  );
}
