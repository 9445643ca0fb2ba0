<?php
/** This file adds Tactful to WordPress's tool that erases a person's data. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

/** Erases the authors who wait for it, and returns how many comments went. */
function send_erasures(): int {
	$erased = 0;
	foreach ( get_option( 'tactful_erasures', array() ) as $author ) {
		$erased += unless_final( fn() => call( '/erasures', array( 'author' => $author ) ) )['decisions'] ?? 0;
		update_option( 'tactful_erasures', array_diff( get_option( 'tactful_erasures', array() ), array( $author ) ), false );
	}
	return $erased;
}

function erase( string $email ): array {
	$waiting = array_merge( get_option( 'tactful_erasures', array() ), array( author_of( $email ) ) );
	update_option( 'tactful_erasures', array_unique( $waiting ), false );
	$result = array( 'items_removed' => false, 'items_retained' => false, 'messages' => array(), 'done' => true );
	try {
		return array( 'items_removed' => send_erasures() > 0 ) + $result;
	} catch ( Failure $failure ) {
		$message = 'Tactful has not erased these comments yet, and is asked again each minute. ' . $failure->getMessage();
		return array( 'items_retained' => true, 'messages' => array( esc_html( $message ) ) ) + $result;
	}
}

add_filter(
	'wp_privacy_personal_data_erasers',
	fn( $erasers ) => $erasers + array(
		'tactful' => array(
			'eraser_friendly_name' => 'Tactful',
			'callback'             => __NAMESPACE__ . '\erase',
		),
	)
);
